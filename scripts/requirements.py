"""Print the libraries in setup.cfg for `pip install -r`: the nodes', and those of any extras."""

import configparser
import sys
from pathlib import Path

config = configparser.ConfigParser()
config.read(Path(__file__).parents[1] / "setup.cfg")
print(config["options"]["install_requires"])
for extra in sys.argv[1:]:
    print(config["options.extras_require"][extra])
