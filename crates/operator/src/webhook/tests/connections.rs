//! Slow callers, too many callers, and shutdown.

use super::{
    client::{Answer, PROTOCOLS, last_words},
    rig::*,
};
use crate::webhook::Limits;
use futures::FutureExt;
use http::Version;
use serde_json::json;
use tokio::io::AsyncWriteExt;

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

#[tokio::test]
async fn a_slow_handshake_is_cut_off() {
    let rig = Rig::start(Limits {
        handshake: SHORT,
        ..PATIENT
    });
    for start in [&b""[..], b"\x16\x03\x01\x02\x00\x01"] {
        let mut stream = rig.tcp().await;
        stream.write_all(start).await.unwrap();
        assert_eq!(last_words(stream).await, "");
    }
}

#[tokio::test]
async fn slow_headers_are_cut_off() {
    let rig = Rig::start(Limits {
        headers: SHORT,
        ..PATIENT
    });
    let http1 = Version::HTTP_11;
    let http2 = Version::HTTP_2;
    for (protocol, start) in [
        (http1, &b""[..]),
        (http1, b"POST / HTTP/1.1\r\nhost"),
        (http2, HTTP2_PREFACE),
    ] {
        let mut stream = rig.tls(protocol).await;
        stream.write_all(start).await.unwrap();
        assert!(!last_words(stream).await.contains("HTTP/1.1"));
    }
}

#[tokio::test]
async fn a_slow_body_gets_a_408_and_gives_back_its_memory() {
    let rig = Rig::start(Limits {
        body: SHORT,
        ..PATIENT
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
        ..PATIENT
    });
    for protocol in PROTOCOLS {
        let mut prompt = rig.client(protocol).await;
        prompt.assert_served().await;
        let mut client = rig.client(protocol).await;
        let unread = client
            .send("POST", CONVERT, conversion_of(LARGE))
            .await
            .head()
            .await;
        assert_eq!(unread.status(), 200);
        rig.await_memory(0).await;
        let error = Answer::read(unread).await.map(drop).unwrap_err();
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
        ..PATIENT
    });
    for protocol in PROTOCOLS {
        let mut slow = rig.client(protocol).await;
        let unread = slow
            .send("POST", CONVERT, conversion_of(LARGE))
            .await
            .head()
            .await;
        // Two others idle out in turn, so the slow one would have too.
        for _ in 0..2 {
            let mut idle = rig.client(protocol).await;
            idle.assert_served().await;
            idle.await_closed().await;
        }
        Answer::read(unread).await.unwrap().response();
    }
}

#[tokio::test]
async fn a_call_gets_through_when_idle_connections_fill_every_place() {
    for protocol in PROTOCOLS {
        let rig = Rig::start(Limits {
            connections: 3,
            ..PATIENT
        });
        let before_handshake = rig.tcp().await;
        let before_headers = rig.tls(Version::HTTP_11).await;
        let mut silent = rig.tls(Version::HTTP_2).await;
        silent.write_all(HTTP2_PREFACE).await.unwrap();

        let mut callers = Vec::new();
        for idler in [
            last_words(before_handshake).boxed(),
            last_words(before_headers).boxed(),
            last_words(silent).boxed(),
        ] {
            let mut caller = rig.client(protocol).await;
            caller.assert_served().await;
            callers.push(caller);
            idler.await;
        }
        for caller in &mut callers {
            caller.assert_served().await;
        }
    }
}

#[tokio::test]
async fn a_connection_whose_reply_is_being_written_keeps_its_place() {
    for protocol in PROTOCOLS {
        let rig = Rig::start(Limits {
            connections: 2,
            ..PATIENT
        });
        let mut slow = rig.client(protocol).await;
        let unread = slow
            .send("POST", CONVERT, conversion_of(LARGE))
            .await
            .head()
            .await;
        let mut younger = rig.client(protocol).await;
        younger.assert_served().await;
        rig.client(protocol).await.assert_served().await;
        younger.await_closed().await;
        Answer::read(unread).await.unwrap().response();
        slow.assert_served().await;
    }
}

#[tokio::test]
async fn a_leaving_server_answers_and_tells_the_caller_not_to_come_back() {
    let rig = Rig::start(PATIENT);
    let mut old = rig.client(PROTOCOLS[0]).await;
    let mut new = rig.client(PROTOCOLS[1]).await;
    old.assert_served().await;
    rig.leaving.cancel();
    new.assert_served().await;
    let reply = old
        .send("POST", VALIDATE, admission(note(json!({}))))
        .await
        .head()
        .await;
    assert_eq!(reply.headers()["connection"], "close");
    assert_eq!(
        Answer::read(reply).await.unwrap().response()["allowed"],
        true
    );
    old.await_closed().await;
}

#[tokio::test]
async fn calls_in_flight_finish_at_shutdown() {
    for protocol in PROTOCOLS {
        let rig = Rig::start(PATIENT);
        let review = admission(note(json!({})));
        let mut sending = rig.client(protocol).await;
        let mut reading = rig.client(protocol).await;
        let (rest, call) = sending.begin(VALIDATE, &review[..10]).await;
        rig.await_memory(10).await;
        let unread = reading
            .send("POST", CONVERT, conversion_of(LARGE))
            .await
            .head()
            .await;
        let mut idle = rig.client(protocol).await;
        idle.assert_served().await;

        rig.stop.cancel();
        idle.await_closed().await;
        assert!(!rig.serving.is_finished());
        rest.unbounded_send(review[10..].to_owned()).unwrap();
        drop(rest);
        assert_eq!(call.answer().await.response()["allowed"], true);
        Answer::read(unread).await.unwrap().response();
        soon(rig.serving).await.unwrap();
    }
}

#[tokio::test]
async fn a_stalled_call_cannot_hold_up_shutdown() {
    for protocol in PROTOCOLS {
        let rig = Rig::start(Limits {
            drain: SHORT,
            ..PATIENT
        });
        let mut client = rig.client(protocol).await;
        let _stalled = client.begin(VALIDATE, "{").await;
        rig.await_memory(1).await;
        rig.stop.cancel();
        soon(rig.serving).await.unwrap();
    }
}
