"""Options as dataclass fields, from which signatures, help and the config schema derive."""

import inspect
import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields
from types import UnionType
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

_Keywords = ParamSpec("_Keywords")
_Result = TypeVar("_Result")

_DOCSTRING_WIDTH = 96
_DOCSTRING_INDENT = "    "


@dataclass(frozen=True)
class Option:
    """One field of an options dataclass.

    Attributes
    ----------
    name, default, annotation
        The field's name, default value and type annotation.
    description
        Help text, without the default value.
    metavar
        Placeholder for the value in the command line's help.
    choices
        The valid strings of an enumerated option.
    """

    name: str
    default: Any
    annotation: Any
    description: str = ""
    metavar: str = ""
    choices: Sequence[str] = ()

    @property
    def value_types(self) -> set[type]:
        """The runtime types of the option's values, without type parameters."""
        if self.choices:
            return {str} | _get_runtime_types(type(self.default))
        return _get_runtime_types(self.annotation)

    @property
    def help_text(self) -> str:
        """The description, followed by the default unless that is None, empty or False."""
        # The integer 0 equals False, but is shown.
        if self.default in (None, (), False) and type(self.default) is not int:
            return self.description
        return f"{self.description} Default: {self.default}."


def make_option_field(
    default: Any, description: str, metavar: str = "", choices: Sequence[str] = ()
) -> Any:
    """Return a dataclass field whose metadata holds the given attributes of `Option`."""
    metadata = {"description": description, "metavar": metavar, "choices": choices}
    return field(default=default, metadata=metadata)


def list_options(options_class: Any, *, exclude: Collection[str] = ()) -> list[Option]:
    """Return an `Option` for each field of the dataclass `options_class` not named in `exclude`."""
    return [
        Option(option_field.name, option_field.default, option_field.type, **option_field.metadata)
        for option_field in fields(options_class)
        if option_field.name not in exclude
    ]


def build_signature(function: Callable[..., Any], options: Iterable[Option]) -> inspect.Signature:
    """Return the signature of `function`, with `**kwargs` replaced by keyword-only `options`."""
    signature = inspect.signature(function)
    named_parameters = list(signature.parameters.values())[:-1]
    keyword_parameters = [
        inspect.Parameter(
            option.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=option.default,
            annotation=option.annotation,
        )
        for option in options
    ]
    return signature.replace(parameters=[*named_parameters, *keyword_parameters])


def with_keyword_options(
    options_class: Callable[_Keywords, Any],
) -> Callable[[Callable[..., _Result]], Callable[Concatenate[Any, _Keywords], _Result]]:
    """Return a decorator that presents the fields of `options_class` as a function's keywords.

    Type checkers and `inspect.signature` see the keywords, and one NumPy-style entry per option is
    appended to the function's docstring.
    """

    def attach_options(function: Any) -> Any:
        options = list_options(options_class)
        function.__signature__ = build_signature(function, options)
        entries = map(_format_docstring_entry, options)
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *entries])
        return function

    return attach_options


def _format_docstring_entry(option: Option) -> str:
    header = option.name
    if option.choices:
        header += " : " + " | ".join(map(repr, option.choices))
    body = textwrap.fill(
        option.help_text,
        _DOCSTRING_WIDTH,
        initial_indent=_DOCSTRING_INDENT,
        subsequent_indent=_DOCSTRING_INDENT,
    )
    return f"{header}\n{body}"


def _get_runtime_types(annotation: Any) -> set[type]:
    """Return the classes that `annotation` admits, expanding unions and literals."""
    if annotation is Any:  # An in-memory object, which only Python can pass.
        return set()
    origin = get_origin(annotation)
    if origin in (Union, UnionType):
        return set().union(*map(_get_runtime_types, get_args(annotation)))
    if origin is Literal:
        return set(map(type, get_args(annotation)))
    return {origin or annotation}
