accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 12
  output_size: 256
epoch: 1
log_interval: 100
loss_dict:
  acc: 0.6786426
  loss: 42.69221
lrs:
- 0.0019208
max_epoch: 20
model_dir: conformer/base
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 09:36:52
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 2400
tag: epoch_1
