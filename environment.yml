# conda env create -f environment.yml && conda activate prostseg
name: prostseg
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - -e .
