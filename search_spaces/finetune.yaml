# Fine-tunes a pretrained encoder, and refits the best one or two trials on all labelled rows. Give the data with --data.
method: plain
trials: 4
settings: {blend: 2, pretrained: auto, tuned_layers: all}
space:
  method:                {choices: [plain, san]}
  encoder_learning_rate: {low: 1e-5, high: 3e-4, log: true}
  learning_rate:         {low: 1e-3, high: 3e-2, log: true}
  epochs:                {choices: [2, 3, 5], when: {method: plain}}
  label_smoothing:       {choices: [0, 0.1]}
  pretrained_tokens:     {choices: [64, 128, 256]}
  lambda_adv:            {low: 1e-4, high: 0.3, log: true, when: {method: san}}
  gamma:                 {low: 0.5, high: 1.0, when: {method: san}}
  lambda_rplr:           {low: 0.03, high: 3, log: true, when: {method: san}}
  sigma_init:            {low: 1e-3, high: 0.3, log: true, when: {method: san}}
start:
  - {method: san}
  - {encoder_learning_rate: 2e-4, label_smoothing: 0.1}
  - {encoder_learning_rate: 5e-5, learning_rate: 1e-2}
