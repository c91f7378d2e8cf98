# Two gateways on three Kafka brokers. On one machine this shows the settings and
# survives the loss of a container; for the loss of a machine, spread them out.
name: footfall-kafka

x-broker: &broker
  image: apache/kafka:4.4.0
  restart: unless-stopped
  healthcheck:
    test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "localhost:9092"]
    start_period: 2m

x-broker-settings: &broker-settings
  CLUSTER_ID: Zm9vdGZhbGwtY29tcG9zZQ
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka-1:9093,2@kafka-2:9093,3@kafka-3:9093
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
  KAFKA_LOG_DIRS: /var/lib/kafka/data
  KAFKA_MIN_INSYNC_REPLICAS: 2
  KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"

x-gateway: &gateway
  extends: { file: compose.yaml, service: footfall }
  depends_on:
    kafka-1: { condition: service_healthy }
    kafka-2: { condition: service_healthy }
    kafka-3: { condition: service_healthy }

x-gateway-settings: &gateway-settings
  FOOTFALL_KAFKA: kafka-1:9092,kafka-2:9092,kafka-3:9092
  FOOTFALL_REPLICAS: 3
  FOOTFALL_MIN_INSYNC: 2
  FOOTFALL_ACK: replicated
  FOOTFALL_ADMIN_TOKEN: ${FOOTFALL_ADMIN_TOKEN:?all gateways share one, see docs/deploy.md}

services:
  kafka-1:
    <<: *broker
    environment:
      <<: *broker-settings
      KAFKA_NODE_ID: 1
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-1:9092
    volumes: ["kafka-1:/var/lib/kafka/data"]
  kafka-2:
    <<: *broker
    environment:
      <<: *broker-settings
      KAFKA_NODE_ID: 2
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-2:9092
    volumes: ["kafka-2:/var/lib/kafka/data"]
  kafka-3:
    <<: *broker
    environment:
      <<: *broker-settings
      KAFKA_NODE_ID: 3
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-3:9092
    volumes: ["kafka-3:/var/lib/kafka/data"]

  gateway-1:
    <<: *gateway
    environment:
      <<: *gateway-settings
      FOOTFALL_ADVERTISE: http://gateway-1:8081
    volumes: ["gateway-1:/data"]
  gateway-2:
    <<: *gateway
    environment:
      <<: *gateway-settings
      FOOTFALL_ADVERTISE: http://gateway-2:8081
    volumes: ["gateway-2:/data"]
    ports: !override ["127.0.0.1:8090:8080", "127.0.0.1:8091:8081"]

volumes:
  kafka-1:
  kafka-2:
  kafka-3:
  gateway-1:
  gateway-2:
