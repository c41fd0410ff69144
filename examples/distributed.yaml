# For four GPUs, write --nproc-per-node=4 and resources: {cpu: 4, gpu: 4}.
command: torchrun --nproc-per-node=2 distributed.py
metric: slope
mode: min
resources: {cpu: 2, gpu: 0}
space:
  lr: {low: 0.01, high: 1.0, log: true}
