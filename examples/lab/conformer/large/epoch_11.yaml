accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
epoch: 11
log_interval: 100
loss_dict:
  acc: 0.8428941
  loss: 18.67194
lrs:
- 0.000833304
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 17:35:30
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 14400
tag: epoch_11
