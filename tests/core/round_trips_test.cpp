#include "core/convert/conversion.h"
#include "core/layouts/opening.h"
#include "core/report/info_report.h"
#include "tests/support/counting_store.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

using namespace ckptview;
using namespace ckptview::test;

/// Fails with both numbers.
#define VERIFY_AT_MOST(count, budget)                                                                        \
    QVERIFY2((count) <= (budget), qPrintable(QString("%1 is over %2").arg((count).load()).arg(budget)))

/// On a network disk each call to the store is a round trip, so each command has a budget of them.
class TestRoundTrips : public QObject {
    Q_OBJECT

    ScratchFolder m_scratch;

    static void runInfo(const Location& location)
    {
        const auto survey = surveyOf(openCheckpoint(location));
        infoReport(survey);
        infoJson({survey});
    }

private slots:
    void initTestCase() { m_scratch.arrange("gzip -dc $F/layouts/adamw_400.pt.gz >adamw.pt"); }

    void aFolderIsListedOnceAndEachPartOpenedOnce_data()
    {
        QTest::addColumn<unsigned>("folders");
        QTest::addColumn<unsigned>("parts");
        QTest::newRow("layouts/llama_shards") << 1U << 5U;
        QTest::newRow("layouts/trainer_llama") << 1U << 6U;
        QTest::newRow("layouts/diffusers_training") << 3U << 6U;
        QTest::newRow("layouts/fsdp/pytorch_model_fsdp_0") << 1U << 2U;
        QTest::newRow("folders/lerobot") << 3U << 6U;
    }

    void aFolderIsListedOnceAndEachPartOpenedOnce()
    {
        QFETCH(unsigned, folders);
        QFETCH(unsigned, parts);
        StoreCalls calls;

        openCheckpoint(countedLocation(fixture(QTest::currentDataTag()), calls));

        QCOMPARE(calls.lists.load(), folders);
        QCOMPARE(calls.opens.load(), parts);
        VERIFY_AT_MOST(calls.stats, 2 + parts);
        VERIFY_AT_MOST(calls.reads, 8ULL * parts);
    }

    void aDatasetBesideTheWeightsIsOnlyListed()
    {
        m_scratch.arrange(
            "cp -r $F/layouts/llama beside; cd beside; for n in $(seq 200); do echo x >$n.png; done");
        StoreCalls calls;

        QCOMPARE(openCheckpoint(countedLocation(m_scratch.path("beside"), calls))->parts.size(), 203U);

        QCOMPARE(calls.lists.load(), 1U);
        QCOMPARE(calls.opens.load(), 3U);
        VERIFY_AT_MOST(calls.stats, 2U + 3U);
    }

    void infoReadsNoSlotOfAnOptimizer()
    {
        StoreCalls calls;

        runInfo(countedLocation(m_scratch.path("adamw.pt"), calls));

        QCOMPARE(calls.lists.load(), 0U);
        QCOMPARE(calls.opens.load(), 1U);
        VERIFY_AT_MOST(calls.stats, 3U);
        VERIFY_AT_MOST(calls.reads, 50U);
    }

    void anHdf5IndexIsReadByThePage()
    {
        StoreCalls calls;

        const auto checkpoint = openCheckpoint(countedLocation(fixture("keras/two.h5"), calls));

        // Some hundred structures lie in its 13 pages; the rest is the other formats' look at it.
        QCOMPARE(calls.opens.load(), 1U);
        VERIFY_AT_MOST(calls.reads, 50U);
    }

    void savingOneTensorReadsLittleElse()
    {
        StoreCalls calls;
        const auto survey = surveyOf(openCheckpoint(countedLocation(m_scratch.path("adamw.pt"), calls)));

        Conversion(planTensor(survey, findTensor(*survey, "200.weight")), m_scratch.path("out.npy"), false)
            .run();

        QCOMPARE(openCheckpoint(m_scratch.path("out.npy"))->array(TensorId{}).shape, (Shape{64, 128}));
        VERIFY_AT_MOST(calls.stats, 8U);
        VERIFY_AT_MOST(calls.reads, 50U);
        VERIFY_AT_MOST(calls.readBytes, survey->checkpoint->sizeOnDiskBytes() / 50);
    }
};

CKPTVIEW_TEST(TestRoundTrips)
#include "round_trips_test.moc"
