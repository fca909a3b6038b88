# The environment of all jobs under `--sdm conda`: the dependencies in pyproject.toml.
# Jobs import smoothrank itself from the installation that runs Snakemake.
channels:
  - conda-forge
dependencies:
  - python >=3.11,<3.14
  - click >=8.2
  - cvxpy >=1.6
  - holidays >=0.60
  - jinja2 >=3.1
  - matplotlib-base >=3.9
  - numba >=0.61,<0.69
  - numpy >=2.1
  - openpyxl >=3.1.5
  - pandas >=3.0
  - pip
  - psutil >=6
  - pyarrow >=17
  - pyyaml
  - scipy >=1.15
  - threadpoolctl >=3.5
  - tqdm >=4.66
  - pip:
      - latex2mathml>=3.77
      - python-calamine>=0.12
      # The `faults` target runs a nested workflow.
      - snakemake>=9.27
