accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
epoch: 14
log_interval: 100
loss_dict:
  acc: 0.8453007
  loss: 18.41555
lrs:
- 0.000745315
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 19:00:47
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 18001
tag: epoch_14
