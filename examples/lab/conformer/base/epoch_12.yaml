accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 12
  output_size: 256
epoch: 12
log_interval: 100
loss_dict:
  acc: 0.8267847
  loss: 20.88945
lrs:
- 0.000800615
max_epoch: 20
model_dir: conformer/base
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 11:42:30
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 15600
tag: epoch_12
