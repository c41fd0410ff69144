# Figures from the SAN paper (arXiv 2406.00044) and the UPS-MTL paper (Meshgi and Mirzaei 2020), by table and corpus.
# Accuracy is in percent, parameters are in millions, and times are in seconds on the authors' GPU.
multi-domain/amazon:
  CMSC-LS: {books: 82.1, dvd: 82.4, electronics: 86.12, kitchen: 87.56, mean: 84.55}
  CMSC-SVM: {books: 82.26, dvd: 83.48, electronics: 86.76, kitchen: 88.2, mean: 85.18}
  CMSC-Log: {books: 81.81, dvd: 83.73, electronics: 86.67, kitchen: 88.23, mean: 85.11}
  MAN-L2: {books: 82.46, dvd: 83.98, electronics: 87.22, kitchen: 88.53, mean: 85.55}
  MAN-NLL: {books: 82.98, dvd: 84.03, electronics: 87.06, kitchen: 88.57, mean: 85.66}
  CAN: {books: 83.76, dvd: 84.68, electronics: 88.34, kitchen: 90.03, mean: 86.7}
  CRAL: {books: 85.26, dvd: 85.83, electronics: 89.32, kitchen: 91.6, mean: 88.0}
  SAN: {books: 86.29, dvd: 86.43, electronics: 89.78, kitchen: 91.31, mean: 88.45}
  MRAN: {mean: 87.64}
  MBF: {mean: 87.71}
  RCA: {mean: 86.88}
multi-domain/fdu-mtl:
  MT-CNN: {books: 84.5, electronics: 83.2, dvd: 84.0, kitchen_housewares: 83.2, apparel: 83.7, camera_photo: 86.0,
    health_personal_care: 87.2, music: 83.7, toys_games: 89.2, video: 81.5, baby: 87.7, magazines: 87.7, software: 86.5,
    sports_outdoors: 84.0, imdb: 86.2, MR: 74.5, mean: 84.5}
  MT-DNN: {books: 82.2, electronics: 88.3, dvd: 84.2, kitchen_housewares: 80.7, apparel: 85.0, camera_photo: 86.2,
    health_personal_care: 85.7, music: 84.7, toys_games: 87.7, video: 85.0, baby: 88.0, magazines: 89.5, software: 85.7,
    sports_outdoors: 83.2, imdb: 83.2, MR: 75.5, mean: 84.3}
  ASP-MTL: {books: 84.0, electronics: 86.8, dvd: 85.5, kitchen_housewares: 86.2, apparel: 87.0, camera_photo: 89.2,
    health_personal_care: 88.2, music: 82.5, toys_games: 88.0, video: 84.5, baby: 88.2, magazines: 92.2, software: 87.2,
    sports_outdoors: 85.7, imdb: 85.5, MR: 76.7, mean: 86.1}
  BERT: {books: 87.0, electronics: 88.3, dvd: 85.6, kitchen_housewares: 91.0, apparel: 90.0, camera_photo: 90.0,
    health_personal_care: 88.3, music: 86.8, toys_games: 91.3, video: 88.0, baby: 91.5, magazines: 92.8, software: 89.3,
    sports_outdoors: 90.8, imdb: 85.8, MR: 74.0, mean: 88.1}
  MAN-L2: {books: 87.6, electronics: 87.4, dvd: 88.1, kitchen_housewares: 89.8, apparel: 87.6, camera_photo: 91.4,
    health_personal_care: 89.8, music: 85.9, toys_games: 90.0, video: 89.5, baby: 90.0, magazines: 92.5, software: 90.4,
    sports_outdoors: 89.0, imdb: 86.6, MR: 76.1, mean: 88.2}
  MAN-NLL: {books: 86.8, electronics: 88.8, dvd: 88.6, kitchen_housewares: 89.9, apparel: 87.6, camera_photo: 90.7,
    health_personal_care: 89.4, music: 85.5, toys_games: 90.4, video: 89.6, baby: 90.2, magazines: 92.9, software: 90.9,
    sports_outdoors: 89.0, imdb: 87.0, MR: 76.7, mean: 88.4}
  DA-MTL: {books: 88.5, electronics: 89.0, dvd: 88.0, kitchen_housewares: 89.0, apparel: 88.8, camera_photo: 91.8,
    health_personal_care: 90.3, music: 85.0, toys_games: 89.5, video: 89.5, baby: 90.5, magazines: 92.0, software: 90.8,
    sports_outdoors: 89.8, imdb: 89.8, MR: 75.5, mean: 88.2}
  GLR-MTL: {books: 88.3, electronics: 90.3, dvd: 87.3, kitchen_housewares: 89.8, apparel: 88.2, camera_photo: 89.5,
    health_personal_care: 90.5, music: 87.5, toys_games: 89.8, video: 90.8, baby: 92.3, magazines: 92.3, software: 91.8,
    sports_outdoors: 87.8, imdb: 87.5, MR: 72.7, mean: 88.5}
  SAN: {books: 90.5, electronics: 87.7, dvd: 89.7, kitchen_housewares: 90.4, apparel: 87.4, camera_photo: 91.1,
    health_personal_care: 90.3, music: 85.9, toys_games: 90.3, video: 90.0, baby: 90.7, magazines: 92.3, software: 89.5,
    sports_outdoors: 90.0, imdb: 89.3, MR: 76.5, mean: 88.8}
  LSTM: {books: 79.5, electronics: 80.5, dvd: 81.7, kitchen_housewares: 78.0, apparel: 83.2, camera_photo: 85.2,
    health_personal_care: 84.5, music: 76.7, toys_games: 83.2, video: 81.5, baby: 84.7, magazines: 89.2, software: 84.7,
    sports_outdoors: 81.7, imdb: 81.7, MR: 72.7}
  FS-MTL: {books: 82.5, electronics: 85.7, dvd: 83.5, kitchen_housewares: 86.0, apparel: 84.5, camera_photo: 86.5,
    health_personal_care: 88.0, music: 81.2, toys_games: 84.5, video: 83.7, baby: 88.0, magazines: 92.5, software: 86.2,
    sports_outdoors: 85.5, imdb: 82.5, MR: 74.7}
  SP-MTL: {books: 81.2, electronics: 84.7, dvd: 84.0, kitchen_housewares: 85.2, apparel: 86.5, camera_photo: 88.0,
    health_personal_care: 87.2, music: 83.0, toys_games: 85.2, video: 83.2, baby: 86.7, magazines: 92.0, software: 87.0,
    sports_outdoors: 87.2, imdb: 84.7, MR: 76.0}
  UPS-MTL: {books: 86.3, electronics: 88.4, dvd: 87.0, kitchen_housewares: 89.3, apparel: 87.8, camera_photo: 89.4,
    health_personal_care: 90.1, music: 84.4, toys_games: 88.2, video: 87.0, baby: 90.7, magazines: 92.7, software: 87.5,
    sports_outdoors: 86.3, imdb: 85.7, MR: 76.8}
  UPS-MTL+: {books: 86.8, electronics: 88.9, dvd: 87.5, kitchen_housewares: 89.6, apparel: 88.1, camera_photo: 89.9,
    health_personal_care: 90.5, music: 84.9, toys_games: 88.7, video: 87.4, baby: 91.0, magazines: 93.3, software: 87.8,
    sports_outdoors: 86.7, imdb: 86.3, MR: 77.1}
  CAN: {mean: 89.4}
  MRAN: {mean: 89.0}
  CRAL: {mean: 90.2}
  MBF: {mean: 90.1}
  RCA: {mean: 89.0}
adaptation/amazon:
  mSDA: {books: 76.98, dvd: 78.61, electronics: 81.98, kitchen: 84.26, mean: 80.46}
  DANN: {books: 77.89, dvd: 78.86, electronics: 84.91, kitchen: 86.39, mean: 82.01}
  MDAN(H): {books: 78.45, dvd: 77.97, electronics: 84.83, kitchen: 85.8, mean: 81.76}
  MDAN(S): {books: 78.63, dvd: 80.65, electronics: 85.34, kitchen: 86.26, mean: 82.72}
  MAN-L2: {books: 78.45, dvd: 81.57, electronics: 83.37, kitchen: 85.57, mean: 82.24}
  MAN-NLL: {books: 77.78, dvd: 82.74, electronics: 83.75, kitchen: 86.41, mean: 82.67}
  CAN: {books: 78.91, dvd: 83.37, electronics: 84.76, kitchen: 86.75, mean: 83.45}
  CRAL: {books: 82.49, dvd: 84.3, electronics: 86.82, kitchen: 89.08, mean: 85.67}
  SAN: {books: 81.48, dvd: 85.53, electronics: 87.12, kitchen: 89.0, mean: 85.78}
ablation/amazon:
  SAN: {books: 86.29, dvd: 86.43, electronics: 89.78, kitchen: 91.31, mean: 88.45}
  SAN w/o dls: {books: 84.7, dvd: 85.1, electronics: 89.75, kitchen: 90.85, mean: 87.6}
  SAN w/o rplr: {books: 83.05, dvd: 83.35, electronics: 87.75, kitchen: 88.15, mean: 85.53}
  plain SAN: {books: 82.25, dvd: 83.05, electronics: 86.9, kitchen: 88.25, mean: 85.11}
ablation/fdu-mtl:
  SAN: {books: 90.5, electronics: 87.7, dvd: 89.7, kitchen_housewares: 90.4, apparel: 87.4, camera_photo: 91.1,
    health_personal_care: 90.3, music: 85.9, toys_games: 90.3, video: 90.0, baby: 90.7, magazines: 92.3, software: 89.5,
    sports_outdoors: 90.0, imdb: 89.3, MR: 76.5, mean: 88.8}
  SAN w/o dls: {books: 89.0, electronics: 86.5, dvd: 90.0, kitchen_housewares: 90.3, apparel: 86.0, camera_photo: 90.8,
    health_personal_care: 90.5, music: 86.5, toys_games: 91.3, video: 90.3, baby: 90.8, magazines: 91.8, software: 89.0,
    sports_outdoors: 88.0, imdb: 89.8, MR: 76.3, mean: 88.5}
  SAN w/o rplr: {books: 87.0, electronics: 88.5, dvd: 90.8, kitchen_housewares: 90.5, apparel: 87.5, camera_photo: 91.3,
    health_personal_care: 90.0, music: 85.3, toys_games: 90.8, video: 88.3, baby: 90.0, magazines: 93.0, software: 90.5,
    sports_outdoors: 88.8, imdb: 88.8, MR: 74.3, mean: 88.4}
  plain SAN: {books: 87.8, electronics: 88.8, dvd: 88.3, kitchen_housewares: 89.8, apparel: 87.3, camera_photo: 89.8,
    health_personal_care: 91.3, music: 85.8, toys_games: 89.5, video: 89.5, baby: 90.0, magazines: 92.3, software: 89.0,
    sports_outdoors: 90.3, imdb: 86.5, MR: 72.0, mean: 88.0}
pseudo-labels/amazon:
  SAN: {books: 90.27, dvd: 88.91, electronics: 94.52, kitchen: 94.66, mean: 92.09}
pseudo-labels/fdu-mtl:
  SAN: {books: 89.67, electronics: 94.63, dvd: 90.69, kitchen_housewares: 95.21, apparel: 96.05, camera_photo: 94.84,
    health_personal_care: 93.98, music: 87.76, toys_games: 93.12, video: 90.25, baby: 93.99, magazines: 95.82, software: 92.17,
    sports_outdoors: 95.88, imdb: 89.33, MR: 82.87, mean: 92.27}
leave-one-out/fdu-mtl:
  SP-MTL: {books: 82.2, electronics: 84.7, dvd: 85.2, kitchen_housewares: 85.0, apparel: 85.2, camera_photo: 86.7,
    health_personal_care: 85.5, music: 80.0, toys_games: 86.2, video: 85.7, baby: 83.5, magazines: 89.5, software: 87.0,
    sports_outdoors: 83.7, imdb: 87.2, MR: 74.0}
  ASP-MTL: {books: 83.2, electronics: 82.2, dvd: 85.5, kitchen_housewares: 83.7, apparel: 87.5, camera_photo: 88.2,
    health_personal_care: 87.7, music: 82.5, toys_games: 87.0, video: 85.2, baby: 86.5, magazines: 91.2, software: 85.5,
    sports_outdoors: 86.7, imdb: 87.5, MR: 75.2}
  UPS-MTL: {books: 86.5, electronics: 86.3, dvd: 86.4, kitchen_housewares: 86.6, apparel: 87.4, camera_photo: 88.3,
    health_personal_care: 88.9, music: 86.4, toys_games: 87.2, video: 86.7, baby: 86.6, magazines: 91.1, software: 87.3,
    sports_outdoors: 86.9, imdb: 87.6, MR: 75.4}
  LSTM-X: {books: 82.9, electronics: 83.3, dvd: 84.0, kitchen_housewares: 82.2, apparel: 84.6, camera_photo: 86.1,
    health_personal_care: 86.6, music: 81.2, toys_games: 84.3, video: 83.5, baby: 85.4, magazines: 89.8, software: 85.6,
    sports_outdoors: 83.7, imdb: 84.5, MR: 74.0}
parameters/amazon:
  SAN: {shared extractor: 5.57, private extractor: 5.5, all: 12.0}
  MAN-NLL: {shared extractor: 5.57, private extractor: 5.5, all: 27.76}
parameters/fdu-mtl:
  SAN: {all: 40.46}
  MAN-NLL: {all: 342.91}
runtime/amazon:
  SAN: {an epoch: 6.39}
  MAN-NLL: {an epoch: 7.07}
runtime/fdu-mtl:
  SAN: {an epoch: 60.72}
  MAN-NLL: {an epoch: 70.88}
