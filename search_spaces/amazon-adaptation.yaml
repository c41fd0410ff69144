# Where SAN's own settings have most to gain: no label of the target domain is trained on, and the discriminator can
# learn. The scores are of the target's dev rows, since the other domains' would not show what adaptation brings.
# For another target, add for example --set target=books.
data: amazon
settings: {protocol: adaptation, target: kitchen, adaptation_dev: target, discriminator_norm: pooled}
seeds: 5
space:
  lambda_adv:  {choices: [1e-4, 0.01, 1, 10]}
  gamma:       {choices: [0.6, 0.9, 1]}
  lambda_rplr: {choices: [0, 0.1, 1, 10]}
  sigma_init:  {choices: [0.01, 0.127, 1]}
