accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
epoch: 13
log_interval: 100
loss_dict:
  acc: 0.8474111
  loss: 18.2678
lrs:
- 0.000771471
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 18:43:55
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 16801
tag: epoch_13
