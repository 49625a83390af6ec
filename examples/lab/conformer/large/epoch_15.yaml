accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
epoch: 15
log_interval: 100
loss_dict:
  acc: 0.8444921
  loss: 18.72548
lrs:
- 0.00072165
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 19:17:32
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 19201
tag: epoch_15
