from django.urls import path

from notifications.slack import views as slack

urlpatterns = [path("slack/interactions", slack.interactions, name="slack_interactions")]
