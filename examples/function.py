"""A plain function: san-search run function.yaml"""

from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split


def train(config):
    x, y = load_digits(return_X_y=True)
    x_train, x_dev, y_train, y_dev = train_test_split(x / 16, y, random_state=config["seed"])
    model = SGDClassifier(alpha=config["alpha"], random_state=config["seed"])
    for _ in range(config["epochs"]):
        model.partial_fit(x_train, y_train, classes=range(10))
        yield {"accuracy": model.score(x_dev, y_dev)}
