"""A program with flags: san-search run program.yaml, or as a W&B sweep: san-search run wandb_sweep.yaml"""

import argparse
import json
import random

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--seed", type=int)
args = parser.parse_args()

weight = random.Random(args.seed).random()
for _ in range(args.epochs):
    weight -= args.lr * 2 * (weight - 3)
    print(json.dumps({"loss": (weight - 3) ** 2}))
