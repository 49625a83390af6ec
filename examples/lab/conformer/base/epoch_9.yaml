accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 12
  output_size: 256
epoch: 9
log_interval: 100
loss_dict:
  acc: 0.818497
  loss: 21.85083
lrs:
- 0.000912833
max_epoch: 20
model_dir: conformer/base
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 11:08:07
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 12000
tag: epoch_9
