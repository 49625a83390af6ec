accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
epoch: 3
log_interval: 100
loss_dict:
  acc: 0.7869329
  loss: 26.31101
lrs:
- 0.00144323
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 15:21:23
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 4800
tag: epoch_3
