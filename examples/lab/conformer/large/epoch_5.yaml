accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
epoch: 5
log_interval: 100
loss_dict:
  acc: 0.8223814
  loss: 21.69734
lrs:
- 0.00117843
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 15:54:51
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 7200
tag: epoch_5
