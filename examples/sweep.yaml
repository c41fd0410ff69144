# Two of SAN's weights on the synthetic corpus, one at a time and together.
data: demo
space:
  lambda_adv:  {choices: [1e-4, 1, 10]}
  lambda_rplr: {choices: [0.001, 1]}
pairs: [[lambda_adv, lambda_rplr]]
