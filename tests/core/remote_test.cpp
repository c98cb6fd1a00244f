#include "core/io/cancel.h"
#include "core/io/descriptor.h"
#include "core/layouts/opening.h"
#include "core/numerics/pool.h"
#include "core/numerics/pool_wait.h"
#include "core/remote/block_cache.h"
#include "core/remote/fetchers.h"
#include "core/remote/locations.h"
#include "core/remote/sha256.h"
#include "tests/support/test_support.h"

#include <QTcpServer>

#include <atomic>
#include <future>
#include <latch>
#include <thread>

using namespace ckptview;

/// What the command line cannot show; tests/remote has the rest.
class TestRemote : public QObject {
    Q_OBJECT

    static std::string patternAt(ByteRange range)
    {
        std::string bytes(range.sizeBytes, 0);
        for (std::size_t i = 0; i < bytes.size(); ++i) {
            bytes[i] = static_cast<char>((range.offset + i) % 251);
        }
        return bytes;
    }

private slots:
    /// From FIPS 180-4's examples and RFC 4231.
    void signaturesMatchThePublishedVectors()
    {
        QCOMPARE(hexOf(sha256("abc")), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
        QCOMPARE(hexOf(sha256("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq")),
            "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
        QCOMPARE(hexOf(sha256(std::string(1'000'000, 'a'))),
            "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
        QCOMPARE(hexOf(hmacSha256("Jefe", "what do ya want for nothing?")),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
        QCOMPARE(hexOf(hmacSha256(
                     std::string(131, '\xaa'), "Test Using Larger Than Block-Size Key - Hash Key First")),
            "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54");
    }

    void anAddressHasOneNameThatIsFitToShow()
    {
        for (const auto& [text, name] : std::vector<std::pair<std::string, std::string>>{
                 {"https://huggingface.co/a/b/tree/main", "hf://a/b@main"},
                 {"https://hf.co/a/b/blob/refs%2Fpr%2F1/c%20d.pt?download=true",
                     "hf://a/b@refs%2Fpr%2F1/c d.pt"},
                 {"https://huggingface.co/datasets/a/b/resolve/v1/c", "hf://datasets/a/b@v1/c"},
                 {"https://huggingface.co/gpt2/tree/main/onnx", "hf://gpt2@main/onnx"},
                 {"hf://a/b@refs/pr/1/c", "hf://a/b@refs%2Fpr%2F1/c"},
                 {"https://me:word@host.invalid/a.pt?sig=1", "https://host.invalid/a.pt"},
                 {"https://host.invalid/a.pt?sig=2", "https://2@host.invalid/a.pt"},
                 {"runs/a?b", "runs/a?b"}}) {
            QCOMPARE(publicNameOf(text), name);
            QCOMPARE(locationOf(name).path, name);
        }
    }

    void threadsThatReadOnGetTheRightBytesOnce()
    {
        constexpr std::uint64_t kStep = 100'000;
        constexpr std::uint64_t kShare = 30 * kStep;
        const auto fetched = std::make_shared<std::atomic<std::uint64_t>>();
        const auto source = cachedSource(
            [fetched](ByteRange range) {
                *fetched += range.sizeBytes;
                return patternAt(range);
            },
            4 * kShare, "");
        std::atomic<int> wrong = 0;
        fetchEach(4, [&](std::size_t share) {
            for (auto at = share * kShare; at < (share + 1) * kShare; at += kStep) {
                wrong += source->readString(at, kStep) == patternAt({at, kStep}) ? 0 : 1;
            }
        });
        QCOMPARE(wrong.load(), 0);
        QCOMPARE(fetched->load(), 4 * kShare);
        QVERIFY(source->readString(5, 2 * kShare) == patternAt({5, 2 * kShare}));
    }

    void threadsThatWaitForAServerHoldNoOtherWorkUp()
    {
        std::promise<void> stalled;
        std::once_flag once;
        std::latch answered(1);
        auto slow = std::async(std::launch::async, [&] {
            forEach(100, [&](std::size_t) {
                const PoolWait waiting;
                std::call_once(once, [&] { stalled.set_value(); });
                answered.wait();
            });
        });
        stalled.get_future().wait();
        // Time for every thread of the pool to stall.
        QTest::qSleep(50);
        auto other = std::async(std::launch::async, [] { forEach(100, [](std::size_t) { }); });
        const bool isDone = other.wait_for(std::chrono::seconds(30)) == std::future_status::ready;
        answered.count_down();
        slow.get();
        QVERIFY(isDone);
    }

    void cancelEndsAWaitForASilentServer()
    {
        QTcpServer listener;
        QVERIFY(listener.listen(QHostAddress::LocalHost));
        const auto url = "http://127.0.0.1:" + std::to_string(listener.serverPort()) + "/a.pt";
        QString outcome;
        std::jthread job([&](const std::stop_token& stop) {
            const CancelScope scope(stop);
            outcome = test::errorOf([&] { openCheckpoint(url); });
        });
        QVERIFY(listener.waitForNewConnection(60'000));
        const auto start = std::chrono::steady_clock::now();
        job.request_stop();
        job.join();
        QCOMPARE(outcome, "cancelled");
        QVERIFY(std::chrono::steady_clock::now() - start < std::chrono::seconds(2));
    }
};

CKPTVIEW_TEST(TestRemote)
#include "remote_test.moc"
