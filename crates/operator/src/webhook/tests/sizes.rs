//! Tests the limits on the size of one request, and on the memory of all requests together.

use super::{
    client::{Answer, PROTOCOLS, read_until_closed},
    rig::*,
};
use crate::webhook::limits::Limits;
use http::Version;
use serde_json::json;
use tokio::io::AsyncWriteExt;

#[tokio::test]
async fn the_size_limit_is_exact_with_or_without_a_declared_length() {
    let rig = Rig::start(Limits {
        admission_bytes: 1000,
        conversion_bytes: 2000,
        ..NO_TIMEOUTS
    });
    for protocol in PROTOCOLS {
        let mut client = rig.client(protocol).await;
        for (path, review, limit) in [
            (MUTATE, admission(note(json!({}))), 1000),
            (CONVERT, conversion_of(0), 2000),
        ] {
            let full = format!("{review:limit$}");
            let reason = format!("at most {limit} bytes");
            client.post(path, full.clone()).await.response();
            client
                .post(path, full.clone() + " ")
                .await
                .says(413, &reason);

            // The same two bodies, without a declared length.
            let (rest, call) = client.begin(path, &full).await;
            drop(rest);
            call.answer().await.response();
            let (rest, call) = client.begin(path, &full).await;
            rest.unbounded_send(" ".into()).unwrap();
            call.answer().await.says(413, &reason);
        }
    }
    rig.await_memory(0).await;
}

#[tokio::test]
async fn a_client_that_writes_all_before_it_reads_still_sees_the_refusal() {
    let rig = Rig::start(Limits {
        admission_bytes: 1000,
        ..NO_TIMEOUTS
    });
    let mut stream = rig.tls(Version::HTTP_11).await;
    let head = format!(
        "POST {MUTATE} HTTP/1.1\r\nhost: a\r\nconnection: close\r\ncontent-length: {LARGE}\r\n\r\n"
    );
    let request = head + &" ".repeat(LARGE);
    in_time(stream.write_all(request.as_bytes())).await.unwrap();
    in_time(stream.flush()).await.unwrap();
    let reply = read_until_closed(stream).await;
    assert!(reply.starts_with("HTTP/1.1 413"), "{reply}");
    assert!(reply.contains("at most 1000 bytes"), "{reply}");
}

#[tokio::test]
async fn a_declared_length_is_refused_without_waiting_for_the_body() {
    let rig = Rig::start(Limits {
        body: SHORT,
        ..NO_TIMEOUTS
    });
    let mut stream = rig.tls(Version::HTTP_11).await;
    let head =
        format!("POST {CONVERT} HTTP/1.1\r\nhost: a\r\ncontent-length: 999999999999\r\n\r\n");
    stream.write_all(head.as_bytes()).await.unwrap();
    let reply = read_until_closed(stream).await;
    assert!(reply.starts_with("HTTP/1.1 413"), "{reply}");
    assert!(reply.contains("at most 268435456 bytes"), "{reply}");
}

#[tokio::test]
async fn endless_headers_are_refused() {
    let rig = Rig::start(NO_TIMEOUTS);
    let mut stream = rig.tls(Version::HTTP_11).await;
    let head = format!("POST {MUTATE} HTTP/1.1\r\nlong: ");
    let padding = "a".repeat(64 * 1024 - head.len());
    let request = head + &padding;
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.flush().await.unwrap();
    let reply = read_until_closed(stream).await;
    assert!(reply.starts_with("HTTP/1.1 431"), "{reply}");
}

#[tokio::test]
async fn large_bodies_share_one_budget_and_leave_room_for_small_ones() {
    let rig = Rig::start(Limits {
        buffered_bytes: 12_000,
        reserved_bytes: 2000,
        small_bytes: 1000,
        ..NO_TIMEOUTS
    });
    let padded = |bytes: usize| format!("{:bytes$}", admission(note(json!({}))));
    for protocol in PROTOCOLS {
        let mut large_sender = rig.client(protocol).await;
        let mut other = rig.client(protocol).await;
        let (rest, call) = large_sender.begin(VALIDATE, &padded(10_000)).await;
        rig.await_memory(10_000).await;
        other
            .post(VALIDATE, padded(1001))
            .await
            .says(429, "too many large requests");
        other.post(VALIDATE, padded(1000)).await.response();

        drop(rest);
        call.answer().await.response();
        rig.await_memory(0).await;
        other.post(VALIDATE, padded(10_000)).await.response();
        // A conversion needs room for its reply too.
        other
            .post(CONVERT, conversion_of(6000))
            .await
            .says(429, "too many large requests");
        rig.await_memory(0).await;
    }
}

#[tokio::test]
async fn a_reply_holds_its_memory_until_it_is_read_or_abandoned() {
    let rig = Rig::start(Limits {
        buffered_bytes: LARGE * 5 / 2,
        reserved_bytes: 0,
        ..NO_TIMEOUTS
    });
    for protocol in PROTOCOLS {
        let mut slow = rig.client(protocol).await;
        let mut other = rig.client(protocol).await;
        let unread = slow.request_large_reply().await;
        other
            .post(CONVERT, conversion_of(LARGE))
            .await
            .says(429, "too many large requests");
        assert!(rig.memory_used() > LARGE);
        Answer::read(unread).await.unwrap().response();
        rig.await_memory(0).await;

        let abandoned = other.request_large_reply().await;
        assert_eq!(abandoned.status(), 200);
        drop(abandoned);
        rig.await_memory(0).await;
    }
}

#[tokio::test]
async fn calls_past_the_limits_on_streams_and_large_reviews_wait_their_turn() {
    let rig = Rig::start(Limits {
        streams: 3,
        large_reviews: 1,
        ..NO_TIMEOUTS
    });
    let mut client = rig.client(Version::HTTP_2).await;
    let mut calls = Vec::new();
    // One finished call ensures that the client has received the server's limit on streams.
    client.assert_served().await;
    for _ in 0..10 {
        let call = client.send("POST", CONVERT, conversion_of(100_000)).await;
        calls.push(call.answer());
    }
    for answer in futures::future::join_all(calls).await {
        assert_eq!(answer.response()["result"]["status"], "Success");
    }
}
