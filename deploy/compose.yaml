# A head and two workers on one machine. docs/clusters.md has the commands.
name: netemu

x-node: &node
  image: netemu
  pull_policy: never # the head builds it
  init: true
  shm_size: 1gb
  environment:
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a secret, made with openssl rand -hex 32}

services:
  head:
    <<: *node
    # Compose builds services in parallel, and two builds of one tag can collide.
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [bash, -c, 'exec start-node.sh head "$$(hostname -i | cut -d" " -f1)" --object-store-memory 500000000']
    volumes:
      - results:/results
    healthcheck:
      test: [CMD, ray, health-check, --address, "head:6379"]
      interval: 5s
      retries: 20

  worker:
    <<: *node
    command: [bash, -c, 'exec start-node.sh worker "$$(hostname -i | cut -d" " -f1)" head --object-store-memory 500000000']
    depends_on:
      head: {condition: service_healthy}
    deploy: {replicas: 2}

volumes:
  results:

networks:
  default:
    internal: true # no port is published, and there is no route out
