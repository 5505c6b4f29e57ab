"""The paper: `gbsr.GBSR`, its edge scorer, losses, graph and backbones."""
