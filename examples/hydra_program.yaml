command: python hydra_program.py hydra.run.dir={folder} ${args_no_hyphens}
metric: loss
mode: min
space:
  optimizer.lr: {low: 0.001, high: 1.0, log: true}
