accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 12
  output_size: 256
epoch: 15
log_interval: 100
loss_dict:
  acc: 0.8262587
  loss: 21.02052
lrs:
- 0.000721669
max_epoch: 20
model_dir: conformer/base
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 12:16:33
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 19200
tag: epoch_15
