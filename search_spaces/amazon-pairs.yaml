# The pairs of SAN's hyperparameters that could act together. The discriminator can learn here, or else γ, which
# smooths its labels, would have nothing to act on. λ and γ shape one loss, and λ and λ_rplr weigh two losses of one sum.
data: amazon
settings: {discriminator_norm: pooled}
seeds: 5
space:
  lambda_adv:  {choices: [1e-4, 0.1, 1, 10]}
  gamma:       {choices: [0.5, 0.9, 1]}
  lambda_rplr: {choices: [0.01, 1, 10]}
pairs: [[lambda_adv, gamma], [lambda_adv, lambda_rplr]]
