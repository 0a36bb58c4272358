"""`cupola run` puts this folder on PYTHONPATH, so every Python that the program starts runs this file.

That may be any Python, so the syntax here is old.
"""

import os
import sys


def _stand_in():  # type: () -> None
    try:
        from cupola.dropin import install
    except ImportError:
        return  # a Python of some other environment
    try:
        install()
    except RuntimeError as error:  # Python would report it, and then run the program on upstream
        sys.stderr.write("cupola run: " + str(error) + "\n")
        sys.stderr.flush()
        os._exit(1)


def _run_the_hidden_one():  # type: () -> None
    """Python imports only the first sitecustomize on the path."""
    here, ours = os.path.dirname(os.path.abspath(__file__)), sys.modules.pop(__name__)
    places = [(index, entry) for index, entry in enumerate(sys.path) if os.path.abspath(entry) == here]
    for index, _ in reversed(places):
        del sys.path[index]
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)
        for index, entry in places:  # some programs make their children's PYTHONPATH from sys.path
            sys.path.insert(index, entry)


if __name__ == "sitecustomize":
    _stand_in()
    _run_the_hidden_one()
