# conda env create -f environment.yml && conda activate prostseg
name: prostseg
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - -e .
