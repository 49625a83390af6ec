accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
epoch: 18
log_interval: 100
loss_dict:
  acc: 0.8385426
  loss: 19.3354
lrs:
- 0.000662237
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 20:07:58
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 22801
tag: epoch_18
