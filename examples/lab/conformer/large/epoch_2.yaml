accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
epoch: 2
log_interval: 100
loss_dict:
  acc: 0.7503555
  loss: 31.51893
lrs:
- 0.00166644
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 15:04:36
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 3600
tag: epoch_2
