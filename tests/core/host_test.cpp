#include "core/analysis/adam_update.h"
#include "core/analysis/adapter_merge.h"
#include "core/analysis/runs/errands.h"
#include "core/analysis/runs/run_logs.h"
#include "core/analysis/runs/tensor_history.h"
#include "core/io/cancel.h"
#include "core/layouts/opening.h"
#include "core/remote/hosts.h"
#include "core/remote/locations.h"
#include "core/report/errands.h"
#include "core/report/slice.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QCoreApplication>
#include <QFile>

using namespace ckptview;
using namespace ckptview::test;

/// What the window asks of a host and the command line does not. This program is the host, and stands
/// for ssh.
class TestHost : public QObject {
    Q_OBJECT

    static constexpr const char* kRoot = "ssh://node";

    static std::string sample(const std::string& name)
    {
        return CKPTVIEW_SOURCE_DIR "/resources/sample/" + name;
    }
    /// An address has no drive letter.
    static std::string onHost(const std::string& path) { return kRoot + path.substr(path.find('/')); }
    static SurveyPtr open(const std::string& path) { return surveyOf(openCheckpoint(path)); }

    /// `work` gets the start of a path, and returns its results as bytes.
    static void compareWithLocal(const std::function<std::string(const std::string&)>& work)
    {
        const auto here = work("");
        QVERIFY(here.size() > 10);
        QCOMPARE(QByteArray::fromStdString(work(kRoot)), QByteArray::fromStdString(here));
    }

    static std::string probe(const TensorSides& sides)
    {
        const auto& shape = sides.back().array().shape;
        const Slice slice(sides, shape, {{1}, {0}, Shape(shape.size())});
        return toWire(distributionsOf(sides), channelNormsOf(sides), largestChanges(sides, 5),
            slice.read({1, 2, 3, 2}), slice.reduce({0, 0, slice.rows(), slice.columns()}, 4, 3));
    }

    template <class T>
    static QString refusalOf(const T& answer)
    {
        return errorOf([&] { fromWire<T>({toWire(answer), kRoot}); });
    }

private slots:
    void initTestCase()
    {
        qputenv("CKPTVIEW_SSH", "'" + QCoreApplication::applicationFilePath().toUtf8() + "' as-ssh");
    }

    void numbersArriveAsTheyLeft()
    {
        using Numbers =
            std::tuple<std::vector<double>, std::vector<long double>, std::vector<std::int64_t>, Datum>;
        using Wide = std::numeric_limits<long double>;
        const Numbers sent{{0, 3, 0.5, 0.1, -2, 0x1p40, 1e300, 5e-324, HUGE_VAL},
            {0, 1 + Wide::epsilon(), Wide::max(), Wide::min(), -1 / 3.0L, -Wide::infinity()},
            {INT64_MIN, -1, INT64_MAX},
            Datum::Map{{"a", Datum::List{UINT64_MAX, true, Real{0.5, DType::BFloat16}, Blank::Unknown}}}};
        QVERIFY(fromWire<Numbers>({toWire(sent), kRoot}) == sent);
        QVERIFY(std::signbit(fromWire<double>({toWire(-0.0), kRoot})));
        QVERIFY(std::isnan(fromWire<long double>({toWire(Wide::quiet_NaN()), kRoot})));
        const auto bytes = toWire(sent);
        for (std::size_t length = 0; length < bytes.size(); ++length) {
            QVERIFY(!errorOf([&] { fromWire<Numbers>({bytes.substr(0, length), kRoot}); }).isEmpty());
        }
    }

    void noAnswerLeadsOffTheHost()
    {
        const std::string run = "ssh://node/run";
        QCOMPARE(refusalOf(RunLayout{run, run, {"a.pt"}, {run + "/log.csv"}}), "");
        for (const auto* elsewhere : {"/etc/passwd", "ssh://node2/a", "https://host.invalid/a"}) {
            QVERIFY(!refusalOf(RunLayout{run, run, {"a.pt"}, {elsewhere}}).isEmpty());
            QVERIFY(!refusalOf(RunLayout{"", "", {elsewhere}}).isEmpty());
            QVERIFY(!refusalOf(PlaceEntry{.path = elsewhere}).isEmpty());
        }
        QVERIFY(!refusalOf(RunLayout{run, run, {"/etc/passwd"}}).isEmpty());
    }

    void addressesAreSpeltOut()
    {
        QCOMPARE(publicNameOf("me@gpu-1.lab:/a:b"), "ssh://me@gpu-1.lab/a:b");
        QCOMPARE(publicNameOf("[::1]:runs/a"), "ssh://[::1]/~/runs/a");
        QCOMPARE(publicNameOf("gpu:"), "ssh://gpu/~");
        QCOMPARE(publicNameOf("./gpu:a"), "./gpu:a");
        QCOMPARE(publicNameOf("epoch=1:a.pt"), "epoch=1:a.pt");
        const std::vector<std::string> words{"my ssh", "-i", "a b", "-T", "-oRemoteCommand=none",
            "-oClearAllForwardings=yes", "-p", "2222", "me@::1", "srun cli serve"};
        QCOMPARE(sshCommandFor(R"("my ssh"  -i a\ 'b')", "me@[::1]:2222", "srun cli serve"), words);
    }

    void theInspectorSeesWhatItSeesHere()
    {
        compareWithLocal([](const std::string& start) {
            const auto a = open(start + sample("healthy/epoch_1.pth"));
            const auto weight = findTensor(*a, "head.weight");
            const auto plan = Comparison(a, open(start + sample("healthy/epoch_2.pth")), {}).results()->plan;
            const auto row = std::ranges::find(plan->pairs, weight, &DiffPlan::Pair::a) - plan->pairs.begin();
            return probe({{a->checkpoint, weight}}) + probe(sidesOf(plan, static_cast<std::size_t>(row)))
                + toWire(sampleMagnitudes(*a->checkpoint, a->model().tensors));
        });
    }

    void anAdapterIsMergedThere()
    {
        compareWithLocal([](const std::string& start) {
            const auto adapter = open(start + fixture("adapters/lora"));
            const auto merged = withAdapter(open(start + fixture("adapters/llama")), adapter->checkpoint);
            const auto updates = updatesOf(*adapterOf(*adapter));
            return toWire(updates, hostOf(*merged->checkpoint) == hostAt(start))
                + probe(
                    {{merged->checkpoint, findTensor(*merged, "model.layers.0.self_attn.q_proj.weight")}});
        });
    }

    void browsingAndHistoriesAreAsHere()
    {
        compareWithLocal([](const std::string& start) {
            std::string all;
            for (const auto& entry : browseFolder(start + sample(""))) {
                all += toWire(
                    entry.name, entry.kind, entry.checkpoints, entry.sizeBytes, kindOfPath(entry.path));
            }
            const auto run = indexRun(
                std::vector{start + sample("healthy/epoch_1.pth"), start + sample("healthy/epoch_2.pth")},
                {});
            return all + toWire(historyOfTensor(run, "head.bias", {}).at(1).quantiles);
        });
    }

    void aLiveRunIsFollowed()
    {
        const ScratchFolder scratch;
        for (const auto* name : {"epoch_1.pth", "epoch_2.pth"}) {
            scratch.write(name, contentsOf(sample("healthy/") + name));
        }
        const RunOptions live{.isLive = true};
        Run run;
        std::string pulse;
        for (const auto& [log, values] :
            std::vector<std::pair<std::string, std::vector<double>>>{{"1,0.5\n", {0.5}},
                {"1,0.5\n2,0.25\n", {0.5, 0.25}}, {"1,0.75\n2,0.25\n3,0.1\n", {0.75, 0.25, 0.1}}}) {
            scratch.write("metrics.csv", "step,loss\n" + log);
            QVERIFY(!run.isIndexed || pulseOf(run) != pulse);
            run = indexRun(std::vector{onHost(scratch.path("."))}, live, run.isIndexed ? &run : nullptr);
            QCOMPARE(run.log().curves.at(0).values, values);
            pulse = pulseOf(run);
        }
        QVERIFY(isSameVersion(indexRun(run.layout, live, &run), run));
    }

    void workGoesOnAfterACancelAndAfterALostConnection()
    {
        const auto survey = open(kRoot + sample("diverged/epoch_12.pth"));
        Scan scan(survey->checkpoint, checkingOptions(*survey));
        {
            const std::stop_source stop;
            stop.request_stop();
            const CancelScope scope(stop.get_token());
            QVERIFY_THROWS_EXCEPTION(Cancelled, scan.run());
        }
        disconnectHost("node");
        QVERIFY(errorOf([&] { survey->checkpoint->verifyAllUnchanged(); }).contains("closed"));
        QVERIFY(!isConnected("node"));
        scan.run();
        QVERIFY(isConnected("node"));
        Scan here(openCheckpoint(sample("diverged/epoch_12.pth")), {});
        here.run();
        QCOMPARE(toWire(scan.results()->statistics), toWire(here.results()->statistics));
    }

    void aFileThatIsReplacedIsNoticed()
    {
        const ScratchFolder scratch;
        const auto path = scratch.write("a.pth", contentsOf(sample("healthy/epoch_1.pth")));
        const auto checkpoint = openCheckpoint(onHost(path));
        QVERIFY(QFile::remove(path.c_str()));
        scratch.write("a.pth", contentsOf(sample("healthy/epoch_2.pth")) + " ");
        // Whether the host still has it open or not.
        for (int round = 0; round < 2; ++round) {
            QVERIFY_THROWS_EXCEPTION(FileChangedError, Scan(checkpoint, {}).run());
            QVERIFY_THROWS_EXCEPTION(FileChangedError, checkpoint->verifyAllUnchanged());
            QVERIFY_THROWS_EXCEPTION(FileChangedError, checkpoint->files().front()->whole());
            disconnectHost("node");
        }
    }
};

CKPTVIEW_TEST(TestHost)
#include "host_test.moc"
