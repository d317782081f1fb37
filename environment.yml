# conda env create -f environment.yml, from the root of a clone
name: genmetrics
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  # From PyPI, at the pinned versions: conda-forge has no powerlaw 2.
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
