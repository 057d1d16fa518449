# From the repository's root: docker build --file deploy/Dockerfile --tag signoff .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY requirements.txt .
RUN python -m venv /opt/signoff && /opt/signoff/bin/pip install --no-cache-dir --no-deps --requirement requirements.txt
COPY . .
RUN /opt/signoff/bin/pip install --no-cache-dir --no-deps . ./client

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --no-create-home signoff && install -d -o signoff -g signoff -m 700 /data
COPY --from=build /opt/signoff /opt/signoff
ENV PATH=/opt/signoff/bin:$PATH PYTHONUNBUFFERED=1 SIGNOFF_DATA_DIR=/data
USER 10001
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["signoff"]
CMD ["serve", "--host", "0.0.0.0"]
