command: python program.py
metric: loss
mode: min
settings: {epochs: 5, seed: 0}
space:
  lr: {low: 0.001, high: 1.0, log: true}
