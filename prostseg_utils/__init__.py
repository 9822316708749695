"""The toolbox behind the prostseg notebooks."""
