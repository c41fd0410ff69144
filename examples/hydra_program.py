"""A program that Hydra configures: san-search run hydra_program.yaml"""

import hydra


@hydra.main(config_path="conf", config_name="config", version_base=None)
def main(config):
    weight = 0.0
    for _ in range(config.epochs):
        weight -= config.optimizer.lr * 2 * (weight - 3)
        print(f"loss={(weight - 3) ** 2}")


if __name__ == "__main__":
    main()
