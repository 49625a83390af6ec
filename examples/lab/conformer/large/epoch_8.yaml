accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
epoch: 8
log_interval: 100
loss_dict:
  acc: 0.8357275
  loss: 19.8217
lrs:
- 0.000962206
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 16:44:56
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 10800
tag: epoch_8
