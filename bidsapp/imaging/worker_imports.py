"""Imported once, by the process that the workers are forked from, and nowhere else.

`import ants` spends two thirds of its time on plotting and statistics that registration never calls, and those make
matplotlib write to the home folder. Empty modules take their place.
"""

import os
import sys
from importlib import import_module
from types import ModuleType

os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"

for unused in ("ants.contrib", "ants.deeplearn", "ants.learn", "ants.math", "ants.plotting"):
    sys.modules[unused] = ModuleType(unused)

import_module("ants")
import_module("bidsapp.imaging.registration")
