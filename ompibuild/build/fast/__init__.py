"""configure, make and make install, with the same results on more cores.

Each trick checks its own guess, and gives way to the ordinary command when that is wrong.
"""

from ompibuild.build.fast.building import make, prebuild
from ompibuild.build.fast.configuring import configure
from ompibuild.build.fast.installing import install
from ompibuild.build.fast.tree import Tree

__all__ = ["Tree", "configure", "install", "make", "prebuild"]
