"""A class for Ray Tune: san-search run tune_class.yaml"""

from ray import tune


class Descent(tune.Trainable):
    def setup(self, config):
        self.weight = 0.0

    def step(self):
        self.weight -= self.config["lr"] * 2 * (self.weight - 3)
        return {"loss": (self.weight - 3) ** 2}

    def save_checkpoint(self, checkpoint_dir):
        return {"weight": self.weight}

    def load_checkpoint(self, checkpoint):
        self.weight = checkpoint["weight"]
