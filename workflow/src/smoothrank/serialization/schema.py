"""The schema of the model file, collected from the modules in `stored_types`.

The tags and the stored names are the file format, and never change. To rename an attribute, change
only the string on the right of `stored_name="attribute"`.
"""

from smoothrank.serialization.stored_types import (
    calibration,
    dynamic_factor,
    ensemble,
    forecasters,
    imputers,
    paper,
    regression,
    table,
)

MODEL_TYPES = (
    *table.STORED_TYPES,
    *ensemble.STORED_TYPES,
    *calibration.STORED_TYPES,
    *dynamic_factor.STORED_TYPES,
    *forecasters.STORED_TYPES,
    *imputers.STORED_TYPES,
    *paper.STORED_TYPES,
    *regression.STORED_TYPES,
)
