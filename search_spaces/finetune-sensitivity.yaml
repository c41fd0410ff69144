# What matters in a fine-tuning with SAN on top. Give the data with --data. Each point is a whole fine-tuning.
method: san
seeds: 3
settings: {pretrained: auto, tuned_layers: all}
space:
  encoder_learning_rate: {choices: [1e-5, 3e-5, 1e-4, 3e-4]}
  tuned_layers:          {choices: [2, 4, all]}
  pretrained_tokens:     {choices: [32, 128]}
  lambda_adv:            {choices: [0, 1e-4, 0.05]}
  lambda_rplr:           {choices: [0, 1]}
  gamma:                 {choices: [0.7, 0.9]}
  sigma_init:            {choices: [0.01, 0.127]}
