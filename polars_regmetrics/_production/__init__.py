"""The questions of a pipeline: may this model ship, and has it gone wrong since."""
