trainable: tune_class:Descent
metric: loss
mode: min
stop: {training_iteration: 10}
space:
  lr: {low: 0.001, high: 1.0, log: true}
