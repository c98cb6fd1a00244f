#pragma once

#include "core/remote/program_copy.h"
#include "ui/jobs.h"

#include <QDialog>

#include <functional>
#include <memory>
#include <string>

class QLabel;
class QProgressBar;
class QPushButton;

namespace ckptview::ui {

/// Logs in to learn what a host runs, asks, and copies the fitting ckptview-cli there.
class CopyProgramDialog final : public QDialog {
    Q_OBJECT

public:
    /// `folder` holds the programs that came with this one, if any did.
    CopyProgramDialog(QWidget* parent, QString host, QString folder);
    ~CopyProgramDialog() override;

Q_SIGNALS:
    /// The next login will find the copy.
    void copied();
    void remoteCommandRequested();

private:
    /// What a button does, if there is one besides Cancel.
    struct Step {
        QString text;
        std::function<void()> action;
    };

    void logIn();
    void askForFile(const QString& problem = {});
    void read(const QString& path);
    void askToCopy(const QString& path, std::string program);
    void copy(std::string program);
    void showEnd();
    void showFailure(const Failure& failure);
    void say(const QString& headline, const QString& text, Step step);
    void fit();

    QString m_host;
    QString m_folder;
    std::shared_ptr<ProgramCopy> m_login;
    HostSystem m_system;
    Job m_job;
    std::function<void()> m_action;
    QLabel* m_headline;
    QLabel* m_text;
    QWidget* m_facts;
    QLabel* m_source;
    QLabel* m_destination;
    QLabel* m_remark;
    QProgressBar* m_progress;
    QPushButton* m_go;
    QPushButton* m_cancel;
};

} // namespace ckptview::ui
