accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
epoch: 16
log_interval: 100
loss_dict:
  acc: 0.8442064
  loss: 18.54594
lrs:
- 0.000700106
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 19:34:22
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 20401
tag: epoch_16
