about:
  paper: After Vaillant et al. 1994, Rowley et al. 1998, Li et al. 2015 and Zhang et al. 2016
  category: appearance
  idea: >-
    A tiny convolutional network proposes 20x20 windows in steps of four pixels.
    Two larger ones verify the survivors, correct their boxes and place five landmarks.
  trained_on: [caltech_webfaces, mtfl, wider_sample, scenery]
seed: 0
detector:
  class: fdtrain.engine.scanner.WindowDetector
  pyramid_step: 1.4142
  stride: 4
  pad: 6
  even_odds: 10.0
  stages:
    - class: fdtrain.engine.stage.Stage
      scorer:
        class: fdtrain.models.convnet.ConvNet
        layers: [[16, 8, 4], [32, 2, 1], [32, 3, 1, 32], [32, 1, 1]]
        predicts: [box]
      normalise: none
      box: [0.76, 0.98, 0, 0]
      merge: {class: fdtrain.engine.merge.Merge, iou: 0.65, evidence: max, overlap: null}
    - class: fdtrain.engine.stage.Stage
      scorer:
        class: fdtrain.models.convnet.ConvNet
        layers: [[16, 4, 2], [32, 3, 2], [48, 3, 1], [96, 3, 1]]
        predicts: [box]
        standardise: true
      window: [24, 24]
      normalise: none
      box: [0.62, 0.8, 0, 0]
      merge: {class: fdtrain.engine.merge.Merge, iou: 0.5, evidence: max, overlap: null}
    - class: fdtrain.engine.stage.Stage
      scorer:
        class: fdtrain.models.convnet.ConvNet
        layers: [[16, 4, 2], [48, 3, 2], [64, 3, 1], [64, 3, 1], [64, 3, 1], [96, 3, 1]]
        predicts: [box, landmarks]
        standardise: true
      window: [40, 40]
      normalise: none
      box: [0.54, 0.7, 0, 0]
      carry: 0.3
      looks: 2
      merge: {class: fdtrain.engine.merge.Merge, iou: 0.35, evidence: max, overlap: 0.5}
# `views`, `least_steps` and `passes` scale the run to the data: minutes for a few hundred photos.
rule: {class: fdtrain.training.rules.backprop.Backprop, batch: 256, views: 60, weight_decay: 0.05, half: true}
faces:
  least_size: 15
  turn: [0, 1]
  boxed_share: 0.33
  profiles: 0.18
  most: 30000
  upright: false
  roll: 25
  cut_off: 0.06
  light: 0.85
  soft: 0.2
mining: {stride: null, margin: 1, passes: 2}
validation_megapixels: 30
calibration_megapixels: 60
lessons:
  - stage: 0
    rounds: 4
    rule: {steps: 9000, least_steps: 700, views: 100, batch: 512, lr: 0.012, weight_decay: 0.02, box_weight: 0.7, half: false}
    faces: {shift: 0.12, zoom: 1.2, light: 1.1, soft: 0.1}
    mining: {start: 90000, count: 60000, per_photo: 200, megapixels: 120, pool: 300000}
    floor: {recall: 0.999, alarms_per_million: 11000, rise: 0.25}
  - stage: 1
    rounds: 4
    rule: {steps: 12000, least_steps: 700, lr: 0.008}
    faces: {shift: 0.13, zoom: 1.22, misplaced: 0.03}
    mining: {start: 120000, count: 60000, per_photo: 200, megapixels: 250, pool: 300000}
    floor: {recall: 0.999, alarms_per_million: 1100, rise: 0.35}
  - stage: 2
    rounds: 10
    rule: {steps: 8000, least_steps: 300, lr: 0.005, weight_decay: 0.07, landmarks_weight: 5}
    faces: {shift: 0.09, zoom: 1.17, misplaced: 0.06, profiles: 0.22, stretch: 0.15, boxed_share: 0.28, blend: 0.35}
    mining: {start: 50000, count: 22000, megapixels: 500, slack: 1.0, margin: 2, pool: 250000}
    floor: {recall: 0.999, alarms_per_million: 100}
embedded: [rounds=2, rule.steps=250, mining.start=15000, mining.count=5000]
