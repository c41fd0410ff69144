"""One training in several processes: san-search run distributed.yaml"""

import argparse
import os

import torch
from torch import distributed

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
args = parser.parse_args()

device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if torch.cuda.is_available() else "cpu")
distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
# Each process has a target of its own, and they share one weight.
weight, target = torch.zeros(1, device=device), distributed.get_rank() + 1
for _ in range(5):
    gradient = 2 * (weight - target) / distributed.get_world_size()
    distributed.all_reduce(gradient)
    weight -= args.lr * gradient
    if distributed.get_rank() == 0:
        print(f"slope={gradient.abs().item()} processes={distributed.get_world_size()}")
distributed.destroy_process_group()
