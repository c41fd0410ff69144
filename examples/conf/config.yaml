epochs: 5
optimizer:
  lr: 0.01
