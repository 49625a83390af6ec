accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 12
  output_size: 256
epoch: 14
log_interval: 100
loss_dict:
  acc: 0.830649
  loss: 20.58773
lrs:
- 0.000745335
max_epoch: 20
model_dir: conformer/base
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 12:05:14
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 18000
tag: epoch_14
