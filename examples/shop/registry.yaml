version: 1
name: shop
env_prefix: SHOP_
modules: [shop.service]
settings:
  http: {cors_origins: ["http://localhost:5173"]}
