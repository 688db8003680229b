//! Tests the timeouts, the connection limit and graceful shutdown.

use super::{
    client::{Answer, PROTOCOLS, read_until_closed},
    rig::*,
};
use crate::webhook::limits::Limits;
use futures::{FutureExt, future::join_all};
use http::Version;
use serde_json::json;
use tokio::io::AsyncWriteExt;

/// What an HTTP/2 client sends first: the magic string and an empty SETTINGS frame.
const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

#[tokio::test]
async fn a_slow_handshake_is_cut_off() {
    let rig = Rig::start(Limits {
        handshake: SHORT,
        ..NO_TIMEOUTS
    });
    // The client sends nothing, or only the first bytes of a ClientHello.
    for start in [&b""[..], b"\x16\x03\x01\x02\x00\x01"] {
        let mut stream = rig.tcp().await;
        stream.write_all(start).await.unwrap();
        assert_eq!(read_until_closed(stream).await, "");
    }
}

#[tokio::test]
async fn slow_headers_are_cut_off() {
    let rig = Rig::start(Limits {
        headers: SHORT,
        ..NO_TIMEOUTS
    });
    for (protocol, start) in [
        (Version::HTTP_11, &b""[..]),
        (Version::HTTP_11, b"POST / HTTP/1.1\r\nhost"),
        (Version::HTTP_2, HTTP2_PREFACE),
    ] {
        let mut stream = rig.tls(protocol).await;
        stream.write_all(start).await.unwrap();
        assert!(!read_until_closed(stream).await.contains("HTTP/1.1"));
    }
}

#[tokio::test]
async fn a_slow_body_gets_a_408_and_gives_back_its_memory() {
    let rig = Rig::start(Limits {
        body: SHORT,
        ..NO_TIMEOUTS
    });
    for protocol in PROTOCOLS {
        let mut client = rig.client(protocol).await;
        let (_rest, call) = client.begin(MUTATE, "{").await;
        call.answer()
            .await
            .says(408, "the body took longer than 200ms");
        rig.await_memory(0).await;
    }
}

#[tokio::test]
async fn a_reply_that_is_never_read_is_cut_off_and_a_connection_that_reads_its_own_stays() {
    let rig = Rig::start(Limits {
        reply: SHORT,
        ..NO_TIMEOUTS
    });
    for protocol in PROTOCOLS {
        let mut prompt = rig.client(protocol).await;
        prompt.assert_served().await;
        let mut client = rig.client(protocol).await;
        let unread = client.request_large_reply().await;
        assert_eq!(unread.status(), 200);
        rig.await_memory(0).await;
        let error = Answer::read(unread).await.unwrap_err();
        assert!(
            error.to_string().contains("error reading a body"),
            "{error}"
        );
        prompt.assert_served().await;
    }
}

#[tokio::test]
async fn an_idle_connection_is_closed_but_not_one_whose_reply_is_being_written() {
    let rig = Rig::start(Limits {
        idle: SHORT,
        drain: SHORT / 2,
        ..NO_TIMEOUTS
    });
    for protocol in PROTOCOLS {
        let mut slow = rig.client(protocol).await;
        let unread = slow.request_large_reply().await;
        // Two other connections time out one after the other, so the slow one has had time to.
        for _ in 0..2 {
            let mut idle = rig.client(protocol).await;
            idle.assert_served().await;
            idle.await_closed().await;
        }
        Answer::read(unread).await.unwrap().response();
    }
}

#[tokio::test]
async fn a_call_gets_through_when_idle_connections_fill_the_limit() {
    for protocol in PROTOCOLS {
        let rig = Rig::start(Limits {
            connections: 3,
            ..NO_TIMEOUTS
        });
        let before_handshake = rig.tcp().await;
        let before_headers = rig.tls(Version::HTTP_11).await;
        let mut silent = rig.tls(Version::HTTP_2).await;
        silent.write_all(HTTP2_PREFACE).await.unwrap();

        let mut callers = Vec::new();
        for evicted in [
            read_until_closed(before_handshake).boxed(),
            read_until_closed(before_headers).boxed(),
            read_until_closed(silent).boxed(),
        ] {
            let mut caller = rig.client(protocol).await;
            caller.assert_served().await;
            callers.push(caller);
            evicted.await;
        }
        for caller in &mut callers {
            caller.assert_served().await;
        }
    }
}

#[tokio::test]
async fn a_connection_whose_reply_is_being_written_is_not_evicted() {
    for protocol in PROTOCOLS {
        let rig = Rig::start(Limits {
            connections: 2,
            ..NO_TIMEOUTS
        });
        let mut slow = rig.client(protocol).await;
        let unread = slow.request_large_reply().await;
        let mut younger = rig.client(protocol).await;
        younger.assert_served().await;
        rig.client(protocol).await.assert_served().await;
        younger.await_closed().await;
        Answer::read(unread).await.unwrap().response();
        slow.assert_served().await;
    }
}

#[tokio::test]
async fn a_server_about_to_stop_still_answers_and_closes_http1_connections() {
    let rig = Rig::start(NO_TIMEOUTS);
    let mut http1 = rig.client(Version::HTTP_11).await;
    let mut http2 = rig.client(Version::HTTP_2).await;
    http1.assert_served().await;

    rig.draining.cancel();
    http2.assert_served().await;
    let review = admission(note(json!({})));
    let reply = http1.send("POST", VALIDATE, review).await.head().await;
    assert_eq!(reply.headers()["connection"], "close");
    let answer = Answer::read(reply).await.unwrap();
    assert_eq!(answer.response()["allowed"], true);
    http1.await_closed().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn calls_on_several_threads_are_all_answered_and_give_back_their_memory() {
    let rig = Rig::start(NO_TIMEOUTS);
    let mut callers = Vec::new();
    for protocol in PROTOCOLS.repeat(4) {
        let mut client = rig.client(protocol).await;
        callers.push(tokio::spawn(async move {
            for _ in 0..10 {
                client.assert_served().await;
                let answer = client.post(CONVERT, conversion_of(100_000)).await;
                assert_eq!(answer.response()["result"]["status"], "Success");
            }
        }));
    }
    for outcome in join_all(callers).await {
        outcome.unwrap();
    }

    rig.await_memory(0).await;
    rig.stop.cancel();
    in_time(rig.serving).await.unwrap();
}

#[tokio::test]
async fn calls_in_flight_finish_at_shutdown() {
    for protocol in PROTOCOLS {
        let rig = Rig::start(NO_TIMEOUTS);
        let review = admission(note(json!({})));
        let mut sending = rig.client(protocol).await;
        let mut reading = rig.client(protocol).await;
        let (rest, call) = sending.begin(VALIDATE, &review[..10]).await;
        rig.await_memory(10).await;
        let unread = reading.request_large_reply().await;
        let mut idle = rig.client(protocol).await;
        idle.assert_served().await;

        rig.stop.cancel();
        idle.await_closed().await;
        assert!(!rig.serving.is_finished());
        rest.unbounded_send(review[10..].to_owned()).unwrap();
        drop(rest);
        assert_eq!(call.answer().await.response()["allowed"], true);
        Answer::read(unread).await.unwrap().response();
        in_time(rig.serving).await.unwrap();
    }
}

#[tokio::test]
async fn a_stalled_call_cannot_hold_up_shutdown() {
    for protocol in PROTOCOLS {
        let rig = Rig::start(Limits {
            drain: SHORT,
            ..NO_TIMEOUTS
        });
        let mut client = rig.client(protocol).await;
        let _stalled = client.begin(VALIDATE, "{").await;
        rig.await_memory(1).await;
        rig.stop.cancel();
        in_time(rig.serving).await.unwrap();
    }
}
