ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS builder
WORKDIR /source
COPY requirements.txt ./
RUN python3 -m venv /opt/ec2-provider \
 && /opt/ec2-provider/bin/pip install --no-cache-dir --requirement requirements.txt
COPY pyproject.toml ./
COPY src src
RUN /opt/ec2-provider/bin/pip install --no-cache-dir --no-deps .

FROM ${PYTHON_IMAGE}
COPY --from=builder /opt/ec2-provider /opt/ec2-provider
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["/opt/ec2-provider/bin/ec2-provider"]
