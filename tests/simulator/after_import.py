"""Lets a start-up module change another as soon as that one has been imported."""

import sys
from importlib.machinery import PathFinder


def after_import(wanted, change):
    class Finder:
        @staticmethod
        def find_spec(name, path, target=None):
            spec = PathFinder.find_spec(name, path, target) if name == wanted else None
            if spec is not None:
                execute = spec.loader.exec_module

                def execute_and_change(module):
                    execute(module)
                    change(module)

                spec.loader.exec_module = execute_and_change
            return spec

    sys.meta_path.insert(0, Finder)
