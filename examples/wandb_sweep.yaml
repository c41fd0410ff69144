program: program.py
method: bayes
metric: {name: loss, goal: minimize}
run_cap: 20
parameters:
  lr: {distribution: log_uniform_values, min: 0.001, max: 1.0}
  epochs: {value: 5}
